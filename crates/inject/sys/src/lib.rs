//! System calls, clocks and `/proc` parsing that work without the C library.
//!
//! Code inside the user's program needs them in this form, and eaves itself uses the same parsers.

#![cfg_attr(not(test), no_std)]

pub mod clock;
pub mod os;
pub mod sys;
