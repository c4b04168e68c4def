//! The commands for energy, clocks and SMT.
