//! See workload.c.

use std::backtrace::Backtrace;
use std::process::{Command, exit};

fn sum() -> f64 {
    (1..=1_000_000).map(|i| 1.0 / f64::from(i)).sum()
}

fn main() {
    let other = std::thread::spawn(sum);
    println!("sum {}", sum() + other.join().unwrap());
    println!("panicked {}", std::thread::spawn(|| panic!("on purpose")).join().is_err());
    println!("child {}", Command::new("sh").args(["-c", "exit 7"]).status().unwrap());
    println!("named {}", Backtrace::force_capture().to_string().contains("workload::main"));
    exit(3);
}
