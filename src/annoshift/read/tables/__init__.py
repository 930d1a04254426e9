"""Table files to cells: CSV, workbooks, Parquet, JSON, Stata, SPSS and SAS."""
