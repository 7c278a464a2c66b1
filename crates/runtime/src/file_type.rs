//! How a tatami file is told from others. Crates that never read one need this too, to pass it on to those that do.

/// What the name of a tatami file ends in.
pub const FILE_SUFFIX: &str = ".tatami";

/// What a tatami file starts and ends with. The first byte is not ASCII and the last is a line feed, so a transfer in
/// text mode spoils it.
pub const FILE_MAGIC: &[u8; 8] = b"\x89TATAMI\n";
