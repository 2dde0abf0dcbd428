/* Calls that not every system has. Where missing they do nothing, which costs speed or space alone. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#ifdef __linux__
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif
#define allocate_range(fd, offset, length) fallocate(fd, 0, offset, length)
#define free_range(fd, offset, length) \
    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, length)
#define announce_read(fd, offset, length) posix_fadvise(fd, offset, length, POSIX_FADV_WILLNEED)
#define advise_huge_pages(start, length) madvise(start, length, MADV_HUGEPAGE)
#define populate_pages(start, length) madvise(start, length, MADV_POPULATE_READ)
#else
#define allocate_range(fd, offset, length) (-1)
#ifdef F_PUNCHHOLE /* macOS */
#define free_range(fd, offset, length) \
    fcntl(fd, F_PUNCHHOLE, &(fpunchhole_t){.fp_offset = offset, .fp_length = length})
#else
#define free_range(fd, offset, length) (-1)
#endif
#define announce_read(fd, offset, length) (-1)
#define advise_huge_pages(start, length) (-1)
#define populate_pages(start, length) (-1)
#endif
