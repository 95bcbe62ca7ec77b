"""Everything that is drawn or formatted for people."""
