//! The terminal's second screen and single keys, given back however the view ends.

use std::io::{self, Write};

use nix::sys::signal::{Signal, raise};
use nix::sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};

use crate::render::{Look, Tone};

/// The second screen, with no cursor, and lines that are cut and do not wrap; and back.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[?7h\x1b[?25h\x1b[?1049l";

pub enum Key {
    Quit,
    Scroll(isize),
}

pub struct Terminal {
    before: Termios,
}

fn send(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())
}

impl Terminal {
    pub fn enter() -> io::Result<Self> {
        let terminal = Self { before: tcgetattr(io::stdin())? };
        let mut single_keys = terminal.before.clone();
        single_keys.local_flags.remove(LocalFlags::ICANON | LocalFlags::ECHO);
        tcsetattr(io::stdin(), SetArg::TCSANOW, &single_keys)?;
        send(ENTER).map(|()| terminal)
    }

    /// For Ctrl-Z. It returns once the shell has resumed eaves.
    pub fn suspend(self) -> io::Result<Self> {
        drop(self);
        raise(Signal::SIGSTOP)?;
        Self::enter()
    }

    /// With the lines that there is room for.
    pub fn look(&self) -> (Look, usize) {
        let (height, width) = console::Term::stdout().size();
        let colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        (Look { colour, is_terminal: true, width: width.into() }, usize::from(height).max(2) - 1)
    }

    pub fn key(&self) -> Key {
        let (mut bytes, page) = ([0; 64], self.look().1 as isize);
        let length = nix::unistd::read(io::stdin(), &mut bytes).unwrap_or(0);
        match &bytes[..length] {
            typed if typed.is_empty() || typed.contains(&b'q') => Key::Quit,
            [.., b'[' | b'O', b'A'] | b"k" => Key::Scroll(-1),
            [.., b'[' | b'O', b'B'] | b"j" => Key::Scroll(1),
            [.., b'5', b'~'] => Key::Scroll(-page),
            [.., b'6', b'~'] | b" " => Key::Scroll(page),
            _ => Key::Scroll(0),
        }
    }

    /// Gives the first line that it has shown.
    pub fn show(&self, text: &str, scroll: usize) -> io::Result<usize> {
        let (lines, (look, height)): (Vec<&str>, _) = (text.lines().collect(), self.look());
        let first = scroll.min(lines.len().saturating_sub(height));
        let body: String =
            lines.iter().skip(first).take(height).map(|line| format!("\x1b[2K{line}\n")).collect();
        let keys = if lines.len() > height { "q quits; the arrows scroll" } else { "q quits" };
        send(&format!("\x1b[H{body}\x1b[J\x1b[{};1H{}", height + 1, look.paint(Tone::Faint, keys)))
            .map(|()| first)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = send(LEAVE);
        let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, &self.before);
    }
}
