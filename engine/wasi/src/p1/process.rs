//! The guest as a process: its arguments, environment, randomness and end.

use super::Call;
use super::error::{Failure, Result};
use super::memory::GuestMemory;
use crate::I32Exit;
use crate::host::{Errno, Finish};

impl Call<'_> {
    pub fn args_get(&mut self, argv: u32, argv_buf: u32) -> Result {
        write_strings(&mut self.memory, &self.ctx.args, argv, argv_buf)
    }

    pub fn args_sizes_get(&mut self, count_out: u32, size_out: u32) -> Result {
        write_sizes(&mut self.memory, &self.ctx.args, count_out, size_out)
    }

    pub fn environ_get(&mut self, environ: u32, environ_buf: u32) -> Result {
        write_strings(&mut self.memory, &self.ctx.env, environ, environ_buf)
    }

    pub fn environ_sizes_get(&mut self, count_out: u32, size_out: u32) -> Result {
        write_sizes(&mut self.memory, &self.ctx.env, count_out, size_out)
    }

    pub fn random_get(&mut self, buf: u32, buf_len: u32) -> Result {
        let buffer = self.memory.buffer(buf, buf_len)?;
        let filled = self
            .waiter
            .transfer(buffer.len(), Finish::WhenComplete, |_, part| {
                self.memory.scatter(&buffer, part, |into| {
                    let Some(bytes) = into.first_mut() else {
                        return Ok(0);
                    };
                    self.ctx.random.fill(bytes).map(|()| bytes.len())
                })
            })?;
        if filled < buffer.len() {
            return Err(Errno::Io.into());
        }
        Ok(())
    }

    pub fn sched_yield(&mut self) -> Result {
        if self.waiter.is_resumed() {
            return Ok(());
        }
        std::thread::yield_now();
        self.waiter.pause()?;
        Ok(())
    }

    pub fn proc_exit(&mut self, status: u32) -> Result {
        Err(Failure::Exit(I32Exit(status as i32)))
    }

    /// Takes the action that preview 1 gives each signal, on the guest alone: the host is never
    /// signalled.
    pub fn proc_raise(&mut self, signal: u32) -> Result {
        match signal {
            // none, pipe, chld, cont, urg and winch are ignored.
            0 | 13 | 16 | 17 | 22 | 27 => Ok(()),
            // stop, tstp, ttin and ttou would suspend it, and nothing could resume it.
            18..=21 => Err(Errno::NotSup.into()),
            ..=30 => self.proc_exit(128 + signal),
            _ => Err(Errno::Inval.into()),
        }
    }
}

/// The bytes that `strings` take with a NUL after each.
fn total_size(strings: &[Vec<u8>]) -> usize {
    strings.iter().map(|string| string.len() + 1).sum()
}

fn write_sizes(
    memory: &mut GuestMemory,
    strings: &[Vec<u8>],
    count_out: u32,
    size_out: u32,
) -> Result {
    memory.write_size(count_out, strings.len())?;
    memory.write_size(size_out, total_size(strings))
}

fn write_strings(memory: &mut GuestMemory, strings: &[Vec<u8>], pointers: u32, buf: u32) -> Result {
    let mut text = Vec::with_capacity(total_size(strings));
    let mut addresses = Vec::with_capacity(strings.len());
    for string in strings {
        addresses.push(buf.wrapping_add(text.len() as u32).to_le_bytes());
        text.extend(string);
        text.push(0);
    }
    memory.write(buf, &text)?;
    memory.write(pointers, addresses.as_flattened())
}
