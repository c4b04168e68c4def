//! Runs GCC on one file as its debugging information says that it was built.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use eaves_binary::{CompileUnit, Elf};
use eaves_profile::Flags;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::remarks::Remarks;

const POLL_INTERVAL: Duration = Duration::from_millis(5);

pub struct Compiled {
    pub remarks: Remarks,
    /// The address, the name and the size of each.
    pub functions: Vec<(u64, Vec<u8>, u64)>,
}

pub struct Compiler<'a> {
    program: String,
    unit: &'a CompileUnit,
    flags: &'a Flags<'a>,
}

impl<'a> Compiler<'a> {
    /// Returns `None` unless the same version is installed, and the source is no newer than the program.
    pub fn find(unit: &'a CompileUnit, flags: &'a Flags<'a>, built: SystemTime) -> Option<Self> {
        (unit.directory.join(&unit.file).metadata().ok()?.modified().ok()? <= built)
            .then_some(())?;
        let (driver, version) = flags.compiler()?;
        let is_same = |program: &String| {
            let output = Command::new(program).arg("-dumpfullversion").output();
            output.is_ok_and(|it| it.stdout.trim_ascii() == version.as_bytes())
        };
        let names = [driver.into(), format!("{driver}-{}", version.split('.').next()?)];
        Some(Self { program: names.into_iter().find(is_same)?, unit, flags })
    }

    /// Returns `None` if the compiler fails or takes too long.
    pub fn compile(&self, more_flags: &[&str], deadline: Instant) -> Option<Compiled> {
        let scratch = eaves_launch::scratch().ok().filter(|_| Instant::now() < deadline)?;
        let (file, mut command) = (scratch.path().join("remarks"), Command::new(&self.program));
        let object = scratch.path().join("object");
        command.args(self.flags.repeatable()).args(more_flags);
        let includes = if self.flags.is_fortran() { "-I" } else { "-idirafter" };
        self.unit.includes.iter().for_each(|it| _ = command.arg(includes).arg(it));
        if self.flags.is_fortran() {
            command.arg("-J").arg(scratch.path());
        }
        let mut child = (command
            .arg(format!("-fopt-info-vec-optimized-missed={}", file.display())))
        .args(["-w", "-c", "-o"])
        .arg(&object)
        .arg(self.unit.directory.join(&self.unit.file))
        .current_dir(&self.unit.directory)
        .envs([("LC_ALL", "C".as_ref()), ("TMPDIR", scratch.path())])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .ok()?;
        while child.try_wait().ok()?.is_none() {
            if Instant::now() >= deadline {
                let _ = killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL);
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        child.wait().ok().filter(|it| it.success())?;
        let remarks = Remarks::parse(&String::from_utf8_lossy(&std::fs::read(file).ok()?));
        Some(Compiled { remarks, functions: Elf::open(&object).function_symbols() })
    }
}
