//! Keeps a thread untraced while a child of it may be about to end.
//!
//! Linux drops an ignored SIGCHLD, unless the child's parent thread is traced. Then it wakes another
//! thread with it, and that thread's `epoll_wait` fails with EINTR.

use eaves_sys::os::Task;

pub fn may_wake_another_thread(task: Task) -> bool {
    let mut children =
        eaves_launch::children_of(task).into_iter().flat_map(eaves_launch::threads_of);
    let is_active = |child: Task| !child.is_asleep() && !child.has_ended();
    children.any(is_active) && ignores_children_among_threads(task)
}

pub fn ignores_children_among_threads(task: Task) -> bool {
    eaves_launch::threads_of(task.pid).len() > 1
        && task.caught_signals().is_some_and(|caught| caught & 1 << (libc::SIGCHLD - 1) == 0)
}
