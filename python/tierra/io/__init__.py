"""Every file format that tierra reads or writes."""
