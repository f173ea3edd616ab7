---- MODULE ShiViz ----
\* Host and Clock are unsupported: evaluating them is an error.
EXTENDS Toolbox
====
