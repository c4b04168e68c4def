//! Tests drivers and hardware that no guest has, on directory trees that behave as the kernel does.
//! Nothing here touches this machine.

mod changes;
mod clocks;
mod energy;
mod fake_kernel;
mod machines;
mod ratings;
mod registers;
