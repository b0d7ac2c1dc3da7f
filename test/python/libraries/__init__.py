"""Compiled libraries: their files, their memory and their life in a server."""
