"""What says whether a fit can be trusted: the verdict, the self-test and leave-one-out."""
