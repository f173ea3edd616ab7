---- MODULE Misspelled ----
VARIABLE x
Init == x = Zero
Next == x' = x
====
