//! `eaves doctor`.
