"""Reading and writing files: data, models and reports."""
