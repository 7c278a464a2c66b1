//! DataFusion tables and table functions.
