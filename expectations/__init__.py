"""Great Expectations suites, and the code that fits them to a job."""
