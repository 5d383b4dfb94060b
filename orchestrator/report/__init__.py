"""report.html: one offline file that shows whether a model is good, and why it won."""
