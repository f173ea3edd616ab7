"""The front ends. Each turns a source file into a Model."""
