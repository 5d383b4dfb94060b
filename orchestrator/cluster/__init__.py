"""Where jobs run: on Ray actors, or in this process. The only package that uses Ray."""
