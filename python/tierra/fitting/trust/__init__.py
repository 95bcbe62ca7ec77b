"""How far a posterior can be trusted: the model error, the verdict, the self-test and rivals."""
