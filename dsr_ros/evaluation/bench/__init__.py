"""The speed benchmark behind `dsr bench`."""
