"""Lets other libraries push their projections and filters into a scan.

Their filter is translated only as far as it is understood, into SQL that passes at least the same rows, and is then
applied again by the library itself. So a scan skips what it can, and the result has that library's semantics.
"""
