//! The tatami and sdb commands.
