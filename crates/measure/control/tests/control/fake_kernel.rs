//! A fake kernel: a directory tree, and the behaviour of the cpufreq drivers in Linux 6.12.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::{fs, io};

use eaves_helper::{CPU, Caller, Kernel, Register, Session, Store, UNCORE};
use eaves_topo::Root;

pub const BASE_KHZ: u32 = 2_000_000;
pub const TURBO_KHZ: u32 = 3_500_000;
pub const POLICIES: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Driver {
    /// Turning turbo off lowers the limits that are shown, and keeps the requests. Older kernels do
    /// not lower `cpuinfo_max_freq`.
    IntelPstate { lowers_ceiling: bool },
    /// Turning boost off lowers the ceiling, and keeps the requests.
    AmdPstate,
    /// Switching boost overwrites every requested maximum.
    Cppc,
    /// The same, and the ceiling stays raised once boost has been on.
    Table,
    /// The driver has a frequency table whose top step stands for turbo. Boost changes no limit.
    Acpi,
}

pub struct FakeKernel {
    tree: tempfile::TempDir,
    pub store: Store,
    pub driver: Driver,
    /// For each policy, the minimum and the maximum that were last written.
    pub requests: RefCell<Vec<[u32; 2]>>,
    pub registers: RefCell<BTreeMap<(u32, u32), u64>>,
    pub writes: Cell<usize>,
    /// The write with this number fails. With `dies` all later ones do too, as after a kill.
    pub failing: Cell<Option<usize>>,
    pub dies: Cell<bool>,
}

pub fn policy(policy: u32, name: &str) -> String {
    format!("{CPU}/cpufreq/policy{policy}/{name}")
}

impl FakeKernel {
    pub fn empty(driver: Driver) -> Self {
        let tree = tempfile::tempdir().unwrap();
        let (requests, (registers, writes, failing, dies)) =
            (vec![[0, i32::MAX as u32]; POLICIES as usize].into(), Default::default());
        Self {
            store: Store::new(tree.path().join("run")),
            tree,
            driver,
            requests,
            registers,
            writes,
            failing,
            dies,
        }
    }

    pub fn put(&self, path: &str, text: impl ToString) {
        let path = self.tree.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.to_string() + "\n").unwrap();
    }

    /// The same as [`Self::put`], but no reader sees the file half written.
    pub fn replace(&self, path: &str, text: &str) {
        self.put("draft", text);
        fs::rename(self.tree.path().join("draft"), self.tree.path().join(path)).unwrap();
    }

    pub fn get(&self, path: &str) -> String {
        self.read(path).unwrap()
    }

    pub fn root(&self) -> Root {
        Root::open(self.tree.path()).unwrap()
    }

    pub fn session(&self, uid: u32, pid: i32) -> Session<'_> {
        Session::new(self, &self.store, Caller { uid, pid })
    }

    fn is_turbo_on(&self) -> bool {
        let is = |name, text| self.read(&format!("{CPU}/{name}")).is_ok_and(|found| found == text);
        is("intel_pstate/no_turbo", "0") || is("cpufreq/boost", "1")
    }

    /// Applies the queued requests, as the kernel's work queue does.
    pub fn apply_requests(&self) {
        let was_raised =
            self.read(&policy(0, "cpuinfo_max_freq")).is_ok_and(|it| it == TURBO_KHZ.to_string());
        let ceiling = match self.driver {
            Driver::Table if was_raised => TURBO_KHZ,
            Driver::Acpi => BASE_KHZ + 1000,
            _ if self.is_turbo_on() => TURBO_KHZ,
            _ => BASE_KHZ,
        };
        for (id, [min, max]) in (0..).zip(self.requests.borrow().iter()) {
            let max = (*max).clamp(800_000, ceiling);
            self.put(&policy(id, "scaling_max_freq"), max);
            self.put(&policy(id, "scaling_min_freq"), (*min).clamp(800_000, max));
            let is_fixed =
                matches!(self.driver, Driver::IntelPstate { lowers_ceiling: false } | Driver::Acpi);
            self.put(&policy(id, "cpuinfo_max_freq"), if is_fixed { TURBO_KHZ } else { ceiling });
        }
    }

    /// The contents of every file and register.
    pub fn state(&self) -> BTreeMap<String, String> {
        let (mut state, mut paths) = (BTreeMap::new(), vec![CPU.to_owned()]);
        while let Some(path) = paths.pop() {
            state.extend(self.read(&path).ok().map(|text| (path.clone(), text)));
            paths.extend(self.list(&path).iter().map(|name| format!("{path}/{name}")));
        }
        state.extend(
            self.registers
                .borrow()
                .iter()
                .map(|(place, value)| (format!("{place:x?}"), value.to_string())),
        );
        state
    }

    fn count_write(&self) -> io::Result<()> {
        let number = self.writes.replace(self.writes.get() + 1);
        match self.failing.get() {
            Some(failing) if number == failing || number > failing && self.dies.get() => {
                Err(io::Error::other("refused"))
            }
            _ => Ok(()),
        }
    }
}

impl Kernel for FakeKernel {
    fn read(&self, path: &str) -> io::Result<String> {
        Ok(fs::read_to_string(self.tree.path().join(path))?.trim().into())
    }

    fn list(&self, path: &str) -> Vec<String> {
        fs::read_dir(self.tree.path().join(path))
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect()
    }

    fn write(&self, path: &str, text: &str) -> io::Result<()> {
        self.read(path)?;
        self.count_write()?;
        let (directory, name) = path.rsplit_once('/').unwrap();
        if let Some(end) =
            ["scaling_min_freq", "scaling_max_freq"].iter().position(|end| *end == name)
        {
            let id: usize = directory.rsplit_once("policy").unwrap().1.parse().unwrap();
            self.requests.borrow_mut()[id][end] = text.parse().unwrap();
            return Ok(());
        }
        self.put(path, text);
        match name {
            "no_turbo" | "boost" => {
                if matches!(self.driver, Driver::Cppc | Driver::Table) {
                    self.requests.borrow_mut().iter_mut().for_each(|request| {
                        request[1] = if text == "1" { TURBO_KHZ } else { BASE_KHZ }
                    });
                }
                self.apply_requests();
            }
            // This preference stays when the governor is switched back.
            "scaling_governor" if self.driver == Driver::AmdPstate && text == "performance" => {
                self.put(&format!("{directory}/energy_performance_preference"), "performance");
            }
            "min_freq_khz" | "max_freq_khz" => {
                let limit =
                    |end| self.get(&format!("{directory}/{end}_freq_khz")).parse::<u32>().unwrap();
                assert!(
                    self.failing.get().is_some() || limit("min") <= limit("max"),
                    "{directory} has its minimum above its maximum"
                );
                if directory.ends_with("package_00_die_00") {
                    ["uncore00", "uncore01"]
                        .iter()
                        .for_each(|part| self.put(&format!("{UNCORE}/{part}/{name}"), text));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn read_register(&self, cpu: u32, register: Register) -> io::Result<u64> {
        self.registers
            .borrow()
            .get(&(cpu, register.address()))
            .copied()
            .ok_or(io::Error::from_raw_os_error(libc::EIO))
    }

    fn write_register(&self, cpu: u32, register: Register, value: u64) -> io::Result<()> {
        self.count_write()?;
        self.registers.borrow_mut().insert((cpu, register.address()), value);
        Ok(())
    }

    fn pause(&self) {
        self.apply_requests();
    }
}
