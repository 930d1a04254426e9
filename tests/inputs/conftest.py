from tests.read.conftest import dicom, picture, sites, write

__all__ = ["dicom", "picture", "sites", "write"]
