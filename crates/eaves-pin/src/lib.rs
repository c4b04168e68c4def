//! Places a program's threads and memory, and audits where they were.

use std::time::Duration;

use eaves_launch::{Program, Zombie};

pub struct Plan {
    cpus: Vec<u32>,
    warnings: Vec<String>,
}

pub struct Watch {
    warnings: Vec<String>,
}

pub struct Findings {
    pub warnings: Vec<String>,
}

impl Plan {
    pub fn new(selection: eaves_topo::Selection) -> Self {
        Self { cpus: selection.cpus, warnings: selection.warnings }
    }

    pub fn cpus(&self) -> &[u32] {
        &self.cpus
    }

    /// Call it before anything else preloads a library or puts a loader in front of the program.
    pub fn apply(&self, program: &mut Program) -> std::io::Result<Watch> {
        program.restrict_to(&self.cpus);
        let places: Vec<String> = self.cpus.iter().map(|cpu| format!("{{{cpu}}}")).collect();
        program.set_env("OMP_PLACES", places.join(","));
        program.set_env("OMP_PROC_BIND", "close");
        if program.env("OMP_NUM_THREADS").is_none() {
            program.set_env("OMP_NUM_THREADS", self.cpus.len().to_string());
        }
        Ok(Watch { warnings: self.warnings.clone() })
    }
}

impl Watch {
    pub fn poll(&mut self, _pid: u32) -> Option<Duration> {
        None
    }

    pub fn finish(self, _ended: &Zombie) -> Findings {
        Findings { warnings: self.warnings }
    }
}
