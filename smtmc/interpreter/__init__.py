"""An interpreter of core terms over hash-consed values, which needs no layout and no circuit."""
