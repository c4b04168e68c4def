//! What no guest has, on trees that behave as the kernel's drivers do. Nothing here touches this machine.

mod changes;
mod clocks;
mod energy;
mod machines;
mod pretend;
mod ratings;
mod registers;
