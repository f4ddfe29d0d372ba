//! From bytes to a validated module.
