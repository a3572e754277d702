"""Makes input files in various formats."""

import csv
import io
import json
import zipfile

import openpyxl


def save(path, content):
    """Write text or bytes, or a dictionary of them as a folder, and return the path."""
    if isinstance(content, dict):
        for name, each in content.items():
            save(path / name, each)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


def workbook(merged=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def zipped(files):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return saved.getvalue()


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def delimited(rows, delimiter=","):
    csv.writer(saved := io.StringIO(), delimiter=delimiter).writerows(rows)
    return saved.getvalue()
