"""One function per command, which joins the rooms."""
