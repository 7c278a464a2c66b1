//! Checksummed range reads and atomic writes, on disk and on S3.
