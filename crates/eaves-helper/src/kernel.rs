//! The helper's only access to the kernel's files and the processor's registers. Tests replace it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use crate::protocol::Gauge;
use crate::refusal::Refusal;
use crate::register::Register;

/// Access to files and model-specific registers. Paths are relative to `/`.
pub trait Kernel {
    /// Reads a file, without the white space around its text.
    fn read(&self, path: &str) -> io::Result<String>;
    fn write(&self, path: &str, text: &str) -> io::Result<()>;
    /// Lists a directory. One that does not exist is empty.
    fn list(&self, path: &str) -> Vec<String>;
    fn read_register(&self, cpu: u32, register: Register) -> io::Result<u64>;
    fn write_register(&self, cpu: u32, register: Register, value: u64) -> io::Result<()>;
    /// Gives the kernel a moment to apply what it has queued.
    fn pause(&self);
}

/// The kernel of this machine.
pub struct Live;

fn absolute(path: &str) -> std::path::PathBuf {
    Path::new("/").join(path)
}

impl Kernel for Live {
    fn read(&self, path: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(absolute(path))?).trim().to_owned())
    }

    fn write(&self, path: &str, text: &str) -> io::Result<()> {
        File::options().write(true).open(absolute(path))?.write_all(text.as_bytes())
    }

    fn list(&self, path: &str) -> Vec<String> {
        let entries = fs::read_dir(absolute(path)).into_iter().flatten();
        entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect()
    }

    fn read_register(&self, cpu: u32, register: Register) -> io::Result<u64> {
        let (device, mut bytes) = (Gauge::Register { cpu, register }.path(), [0; 8]);
        File::open(absolute(&device))?.read_exact_at(&mut bytes, register.address().into())?;
        Ok(u64::from_ne_bytes(bytes))
    }

    fn write_register(&self, cpu: u32, register: Register, value: u64) -> io::Result<()> {
        let device = absolute(&Gauge::Register { cpu, register }.path());
        File::options()
            .write(true)
            .open(device)?
            .write_all_at(&value.to_ne_bytes(), register.address().into())
    }

    fn pause(&self) {
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub(crate) fn read_gauge(kernel: &dyn Kernel, gauge: Gauge) -> Result<u64, Refusal> {
    let value = match gauge {
        Gauge::Register { cpu, register } => kernel.read_register(cpu, register),
        _ => kernel.read(&gauge.path()).and_then(|text| text.parse().map_err(io::Error::other)),
    };
    value.map_err(|error| explain("read", &gauge.path(), &error))
}

/// Adds a remedy to the error that `action` met on the file at `path`.
pub(crate) fn explain(action: &str, path: &str, error: &io::Error) -> Refusal {
    let is_register = path.starts_with("dev/");
    let remedy = match error.raw_os_error().unwrap_or(0) {
        libc::ENOENT if is_register => "sudo modprobe msr, and check that the CPU is online",
        libc::EIO if is_register => "none: this processor lacks the register, or locks it",
        libc::EPERM if is_register => {
            "turn off Secure Boot's lockdown, and do not set msr.allow_writes=off"
        }
        libc::EPERM if path.ends_with("no_turbo") => "allow turbo in the firmware's settings",
        libc::EROFS | libc::EACCES => {
            "run this on the host: a container may not change the machine"
        }
        libc::EBUSY | libc::ENXIO => "bring its CPUs online",
        libc::ENOENT => "`eaves doctor` shows what this machine has",
        _ => "`sudo dmesg | tail` may show the kernel's reason",
    };
    Refusal::new(format!("cannot {action} /{path}: {error}"), remedy)
}
