// The order of one worker's turns, from queue.c. Every turn takes one unit of time, and is followed by a tick.
//
// One task waits in line while the others do their worst: they spawn, wake each other, yield, and are woken by events
// without end. It must run within a bound. It then yields, and all that were ready must run before it does again.

mtype:faults = { none, endless_slice, events_unthrottled, yield_keeps_slice, line_before_events }

#define SLICE 2
#define BATCH 2
#define MOST_TASKS 5
#define BOUND 40

// The line is only counted: the tasks ahead of the one that is followed, those behind it, and those of the slice.
byte ahead = 2, behind, in_slice, events
byte slice_age, batch_age, owed_to_line, waited
byte still_to_run // of those that were ready when the followed task yielded

inline end_slice() { behind = behind + in_slice; in_slice = 0 }

inline count_off() { still_to_run = (still_to_run -> still_to_run - 1 : 0) }

inline other_task_runs() {
    if
    :: ahead + behind + in_slice < MOST_TASKS -> in_slice++ // It spawns or wakes one,
    :: ahead + behind + in_slice < MOST_TASKS - 1 -> in_slice = in_slice + 2 // or two,
    :: ahead + behind + in_slice < MOST_TASKS -> end_slice(); behind++ // or yields,
    :: true // or waits.
    fi
    waited++
    assert(waited < BOUND)
}

inline followed_task_runs() {
    assert(still_to_run == 0)
    waited = 0
    if
    :: in_slice++
    :: true
    fi
    still_to_run = behind + in_slice + events
    if
    :: fault != yield_keeps_slice -> end_slice()
    :: else -> in_slice = 0 // They are left behind the task that yields.
    fi
    ahead = behind
    behind = 0
}

inline tick() {
    if
    :: slice_age >= SLICE && fault != endless_slice -> end_slice()
    :: else
    fi
    if
    :: !events && batch_age -> owed_to_line = batch_age; batch_age = 0
    :: else
    fi
    if
    :: !events && (!owed_to_line || fault == events_unthrottled) -> select (events : 0 .. BATCH)
    :: else
    fi
}

active proctype worker() {
    byte old_events
    do
    :: atomic {
           ahead + behind + in_slice <= MOST_TASKS ->
           if
           :: events && (fault != line_before_events || in_slice) ->
              events--; batch_age++; slice_age = (slice_age < SLICE -> slice_age + 1 : SLICE)
              if
              :: old_events -> old_events--; count_off()
              :: else
              fi
              other_task_runs()
           :: else ->
              owed_to_line = (owed_to_line -> owed_to_line - 1 : 0)
              if
              :: in_slice -> in_slice--; slice_age = (slice_age < SLICE -> slice_age + 1 : SLICE); other_task_runs()
              :: !in_slice && ahead -> ahead--; slice_age = 0; count_off(); other_task_runs()
              :: else -> slice_age = 0; followed_task_runs(); old_events = events
              fi
           fi
           tick()
       }
    :: ahead + behind + in_slice > MOST_TASKS -> break
    od
}
