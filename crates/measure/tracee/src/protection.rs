//! The protections of a thread that forbid running code in it.

use eaves_sys::os::Task;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protection {
    /// It has a seccomp filter of its own, which could kill it for a system call that it never makes.
    Sandbox,
    ShadowStack,
}

pub fn protection_of(Task { pid, tid }: Task) -> Option<Protection> {
    let read = |path: &str| std::fs::read(path).unwrap_or_default();
    of_status(&read(&format!("/proc/{pid}/task/{tid}/status")), &read("/proc/self/status"))
}

fn of_status(status: &[u8], own: &[u8]) -> Option<Protection> {
    fn field<'a>(status: &'a [u8], name: &str) -> Option<&'a [u8]> {
        let mut lines = status.split(|&byte| byte == b'\n');
        lines.find_map(|line| line.strip_prefix(name.as_bytes())).map(<[u8]>::trim_ascii)
    }
    // A container's filter applies to eaves too, and lets these calls through.
    let differs = |name| field(status, name) != field(own, name);
    if field(status, "Seccomp:").is_some_and(|mode| mode != b"0")
        && (differs("Seccomp:") || differs("Seccomp_filters:"))
    {
        return Some(Protection::Sandbox);
    }
    field(status, "x86_Thread_features:")?.starts_with(b"shstk").then_some(Protection::ShadowStack)
}

#[test]
fn only_a_filter_beyond_that_of_eaves_is_a_sandbox() {
    let status = |mode: u8, filters: u8| {
        format!("Name:\tx\nSeccomp:\t{mode}\nSeccomp_filters:\t{filters}\n")
    };
    let check = |program: String, own: String| of_status(program.as_bytes(), own.as_bytes());
    assert_eq!(check(status(2, 1), status(2, 1)), None);
    assert_eq!(check(status(0, 0), status(2, 1)), None);
    assert_eq!(check(status(2, 2), status(2, 1)), Some(Protection::Sandbox));
    assert_eq!(check(status(1, 0), status(0, 0)), Some(Protection::Sandbox));
    assert_eq!(
        check(status(0, 0) + "x86_Thread_features:\tshstk \n", status(0, 0)),
        Some(Protection::ShadowStack)
    );
}
