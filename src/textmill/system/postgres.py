"""PostgreSQL URLs, for a store, a study or a query."""

from importlib.util import find_spec

from textmill.errors import require_extra

_CONNECT_SECONDS = 5


def with_driver(url: str) -> str:
    """A PostgreSQL URL with an installed driver and a connect timeout. Others are unchanged."""
    scheme, _, rest = url.partition("://")
    if scheme in ("postgres", "postgresql"):
        driver = "psycopg" if find_spec("psycopg") else "psycopg2"
        require_extra("postgres", driver, "PostgreSQL")
        url = f"postgresql+{driver}://{rest}"
    if not url.startswith("postgresql+psycopg") or "connect_timeout=" in url:
        return url
    return f"{url}{'&' if '?' in url else '?'}connect_timeout={_CONNECT_SECONDS}"
