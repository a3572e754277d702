"""Reading, parsing and splitting the data of a job."""
