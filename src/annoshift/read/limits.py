"""How much input is accepted."""

from annoshift.util.errors import InputError

MAX_BYTES = 4 * 2**30
MAX_ROWS = 10_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 500_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_CELL_CHARACTERS = 100_000
MAX_CLASSES = 100
MAX_DOMAINS = 200
MAX_SUBGROUPS = 20
MAX_FINDINGS = 50
MAX_TEXT = 200_000_000  # characters in a domain
MAX_IMAGES = 1_000_000  # in a domain; images/pixels.py has the limit on pixels
MAX_IMAGE_BYTES = 2**30
MAX_VOXELS = 2**29  # in a NIfTI volume, which is read whole, or in a mask
MAX_LESIONS = 5_000  # separate parts of one outline
MAX_UNREADABLE = 0.1  # of a domain's images
UNREADABLE_ANYWAY = 3  # however few images there are


def check_shape(origin: str, rows: int, columns: int) -> None:
    """Refuse a table past the limits on rows, columns or their product."""
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{origin} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Keep fewer columns."
        )
    if rows > MAX_ROWS:
        raise InputError(f"{origin} has more rows than the limit of {MAX_ROWS:,}. Use a random sample.")
    if rows * columns > MAX_CELLS:
        raise many_cells(origin)


def check_bytes(origin: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{origin} is past the limit of {MAX_BYTES >> 30} GiB. Use a random sample.")


def many_cells(origin: str) -> InputError:
    return InputError(f"{origin} has more cells than the limit of {MAX_CELLS:,}. Use a random sample.")


def long_cell(where: str) -> InputError:
    return InputError(
        f"{where} has a cell longer than the limit of {MAX_CELL_CHARACTERS:,} characters. "
        "Look for a quotation mark that is never closed, or remove that column."
    )
