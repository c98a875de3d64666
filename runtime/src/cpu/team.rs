//! Borrows the threads of an OpenMP runtime that the process already has.
//!
//! PyTorch's threads spin for a while after each of its operators, so threads of our own would wait for their cores.

use super::{Job, lock};
use std::ffi::{c_int, c_uint, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

pub type Parallel = unsafe extern "C" fn(extern "C" fn(*const c_void), *const c_void, c_uint, c_uint);

/// `GOMP_parallel` and `omp_get_max_threads`.
#[derive(Clone, Copy)]
pub struct Team {
    pub parallel: Parallel,
    pub size: extern "C" fn() -> c_int,
}

static TEAM: Mutex<Option<Team>> = Mutex::new(None);

/// Later launches run on this team, or with `None` on our own threads again.
///
/// # Safety
/// The functions are those of one OpenMP runtime, which stays loaded.
pub unsafe fn borrow_team(team: Option<Team>) {
    *lock(&TEAM) = team;
}

impl Team {
    /// The team and its size for this thread, if it has threads to lend.
    pub(super) fn current() -> Option<(Self, usize)> {
        let team = (*lock(&TEAM))?;
        usize::try_from((team.size)()).ok().filter(|&size| size > 1).map(|size| (team, size))
    }

    /// Runs `job`, which must not panic, on up to `threads` of the team.
    pub(super) fn share(self, threads: usize, job: Job<'_>) {
        extern "C" fn enter(work: *const c_void) {
            // SAFETY: it is the reference below, which outlives the parallel region.
            unsafe { (*work.cast::<&(dyn Fn() + Sync)>())() }
        }
        let joined = AtomicUsize::new(0);
        let work: &(dyn Fn() + Sync) = &|| {
            let worker = joined.fetch_add(1, Ordering::Relaxed);
            (worker < threads).then(|| job(worker));
        };
        // SAFETY: the call returns when every thread has left. It asks for the whole team, since OpenMP would end the
        // threads that a smaller one leaves out.
        unsafe { (self.parallel)(enter, std::ptr::from_ref(&work).cast(), 0, 0) }
    }
}
