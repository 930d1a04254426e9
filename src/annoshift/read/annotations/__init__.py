"""What raters drew or chose, from mask files, tables of boxes and the exports of annotation tools."""
