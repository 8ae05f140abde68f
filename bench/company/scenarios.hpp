#pragma once

// Each scenario needs a process of its own, whose end frees what it allocated.

namespace company {

// busy_host.cpp
void busy();
void few_cores();
void openmp();

// other_processes.cpp
void neighbour();
void processes(int count);

// other_streams.cpp
void duplex();
void free_beside();
void free_hang();
void thrust_neighbour();
void upload_threads();

// one_thread.cpp
enum class memory { pinned, device };
void trim_stall(memory kind);
void to_file();
void misses();
void launches();
void first_uploads(int buffers);
void pinned_churn();

// endings.cpp
enum class ending { beside_churning_threads, in_signal_handler, beside_copying_thread };
void exit_copying(ending how);

}  // namespace company
