//! Runs `eaves stat` for the tests, and looks values up in its JSON.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use eaves_testkit::{Built, Ran, compile, run};
use serde_json::Value;

pub const EAVES: &str = env!("CARGO_BIN_EXE_eaves");

/// An eaves command with these space-separated arguments, which ignores the developer's own groups.
pub fn eaves(arguments: &str) -> Command {
    let mut command = Command::new(EAVES);
    command
        .args(arguments.split_whitespace())
        .env("XDG_CONFIG_HOME", "/nonexistent")
        .env_remove("EAVES_GROUP_PATH");
    command
}

/// Builds `tests/programs/count/SOURCE` with the marker library.
pub fn build(compiler: &str, source: &str, flags: &str) -> Built {
    let sdk = run(&mut eaves("sdk --cflags --libs")).succeeded().stdout;
    let flags: Vec<_> = flags.split_whitespace().chain(sdk.split_whitespace()).collect();
    compile(compiler, &format!("count/{source}"), &flags)
}

pub fn marked() -> Built {
    build("cc", "marked.c", "-O2 -ldl -lrt")
}

pub fn unmarked(flags: &[&str]) -> Built {
    compile("cc", "count/unmarked.c", &[&["-O2", "-pthread"], flags].concat())
}

/// A run of `eaves stat` whose report goes to a file.
pub struct Stat {
    pub command: Command,
    report: tempfile::TempPath,
}

impl Stat {
    pub fn new(options: &str, program: &(impl AsRef<OsStr> + ?Sized), arguments: &[&str]) -> Self {
        let report = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let mut command = eaves(&format!("stat --json {options} -o"));
        command.arg(&report).arg("--").arg(program).args(arguments);
        Self { command, report }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    #[track_caller]
    pub fn run(mut self) -> Report {
        let ran = run(&mut self.command);
        self.report(ran)
    }

    /// Starts the run, and returns the program's first line of output.
    pub fn start(&mut self) -> (Child, String) {
        let mut child = self.command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        (child, line.trim().to_owned())
    }

    /// The report that is in the file after a short wait.
    pub fn so_far(&self) -> Option<Report> {
        std::thread::sleep(std::time::Duration::from_millis(10));
        let json = serde_json::from_slice(&std::fs::read(&self.report).ok()?).ok()?;
        Some(Report { json, ran: Ran { status: 0, stdout: String::new(), stderr: String::new() } })
    }

    #[track_caller]
    pub fn finish(self, mut child: Child) -> Report {
        let status = child.wait().unwrap().code().expect("eaves outlives the signal");
        self.report(Ran { status, stdout: String::new(), stderr: String::new() })
    }

    #[track_caller]
    fn report(&self, ran: Ran) -> Report {
        let json = serde_json::from_slice(&std::fs::read(&self.report).unwrap());
        Report { json: json.unwrap_or_else(|error| panic!("{error} after {ran:#?}")), ran }
    }
}

/// The report of a program that must succeed.
#[track_caller]
pub fn stat(options: &str, program: impl AsRef<OsStr>, arguments: &[&str]) -> Report {
    Stat::new(options, &program, arguments).run().succeeded()
}

pub struct Report {
    pub ran: Ran,
    pub json: Value,
}

pub const PROGRAM: &str = "(program)";

impl Report {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        Self { ran: self.ran.succeeded(), json: self.json }
    }

    pub fn names(&self) -> Vec<&str> {
        self.json["regions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|region| region["name"].as_str().unwrap())
            .collect()
    }

    #[track_caller]
    pub fn region(&self, name: &str) -> &Value {
        let index = self.names().iter().position(|&found| found == name);
        &self.json["regions"]
            [index.unwrap_or_else(|| panic!("no region {name:?} in {:#}", self.json))]
    }

    #[track_caller]
    pub fn total(&self, region: &str, figure: &str) -> f64 {
        let value = self.region(region)["total"]["values"][figure].as_f64();
        value.unwrap_or_else(|| panic!("no {figure} in {region}: {}", self.json["figures"][figure]))
    }

    #[track_caller]
    pub fn per_thread(&self, region: &str, figure: &str) -> Vec<f64> {
        let value = |thread: &Value| {
            thread["values"][figure].as_f64().unwrap_or_else(|| panic!("no {figure} in {thread}"))
        };
        self.region(region)["threads"].as_array().unwrap().iter().map(value).collect()
    }

    /// Checks that the total is `null` and has a remedy, and returns its cause.
    #[track_caller]
    pub fn cause(&self, region: &str, figure: &str) -> &str {
        assert_eq!(
            self.region(region)["total"]["values"].get(figure),
            Some(&Value::Null),
            "{figure}"
        );
        assert!(self.json["figures"][figure]["remedy"].is_string());
        self.json["figures"][figure]["cause"].as_str().unwrap()
    }

    pub fn warnings(&self) -> Vec<&str> {
        self.json["warnings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|warning| warning.as_str().unwrap())
            .collect()
    }

    /// Checks that exactly one warning contains these words, and returns it.
    #[track_caller]
    pub fn warning(&self, words: &str) -> &str {
        let found: Vec<_> =
            self.warnings().into_iter().filter(|warning| warning.contains(words)).collect();
        assert_eq!(found.len(), 1, "{words:?} in {:?}", self.warnings());
        found[0]
    }
}

pub fn send(signal: i32, pid: i32) {
    // SAFETY: `kill` takes no pointers.
    assert_eq!(unsafe { libc::kill(pid, signal) }, 0);
}
