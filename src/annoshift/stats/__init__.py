"""General statistics: influence functions, AUROC, regression and stratified samples."""
