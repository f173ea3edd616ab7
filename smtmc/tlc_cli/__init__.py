"""`smtmc tlc`: TLC's command line, messages, exit codes and output files."""
