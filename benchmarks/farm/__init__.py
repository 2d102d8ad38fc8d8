"""How fast the farm is, beside `claude plugin eval`. The Claude CLI is real; the model is scripted."""
