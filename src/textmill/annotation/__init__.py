"""`textmill label`: chooses the rows that are worth labelling, and finds labels that look wrong."""
