// Printing against the thread that writes a backlog: `deliver` of output.c, and backlog.c.
// Each piece is written once and in order, and there is a thread whenever there is a backlog.

mtype:faults = { none, counted_off_early, thread_leaves_unlocked, write_past_backlog }

#define PIECES 4

chan list = [PIECES] of { byte }
byte counted, written

inline write_piece(number) { atomic { assert(number == written); written++ } }

proctype writer() {
    byte piece
    bool is_last
    do
    :: !is_last ->
       if
       :: fault == counted_off_early -> atomic { list ? piece; counted--; is_last = !counted }; write_piece(piece)
       :: fault == thread_leaves_unlocked -> list ? piece; write_piece(piece); is_last = counted == 1; counted--
       :: else -> list ? piece; write_piece(piece); atomic { counted--; is_last = !counted }
       fi
    :: else -> break
    od
}

init {
    byte piece
    bool is_first
    for (piece : 0 .. PIECES - 1) {
        if
        :: !counted || fault == write_past_backlog -> write_piece(piece)
        :: true -> // The reader is slow, or was a moment ago.
           atomic { list ! piece; is_first = !counted; counted++ }
           if
           :: is_first -> run writer()
           :: else
           fi
        fi
    }
    timeout -> assert(written == PIECES)
}
