"""All the code that uses MLflow.

MLflow takes seconds to import, and predicting does not need it. So these modules import it, and
other slow libraries, inside the functions that use them.
"""
