#include "format/tiles.h"

#include <pthread.h>
#include <stdatomic.h>

enum { CACHE_BYTES = 96 << 20, MOST_SLOTS = 1 << 14, LARGEST_TILE = 1 << 30 };

typedef struct {
    pthread_mutex_t lock;
    size_t number; /* of the tile held, plus one; 0 for none */
    uint8_t *room;
} slot;

struct sc_tiles {
    sc_tiling tiling;
    size_t tile_size, slot_count;
    slot *slots;
};

/* Of all arrays together, since a folder may hold hundreds. */
static atomic_size_t cached_bytes;

/* The part of one range that lies in one tile. */
typedef struct {
    size_t tile, first, count; /* `first` counts from the tile's edge */
    size_t place;              /* in the output */
} piece;

typedef struct {
    piece *items;
    size_t count;
} pieces;

static void release(void *thing) {
    sc_tiles *tiles = thing;
    for (size_t i = 0; i < tiles->slot_count; i++) {
        cached_bytes -= tiles->slots[i].room ? tiles->tile_size : 0;
        free(tiles->slots[i].room);
    }
    free(tiles->slots);
    free(tiles);
}

sc_tiles *sc_tiles_new(sc_pool *pool, sc_tiling tiling, sc_error *err) {
    size_t size = sc_times(sc_times(tiling.rows, tiling.cols), tiling.element_size);
    if (!size || size > LARGEST_TILE) {
        sc_refuse(err, "chunks of %zu x %zu elements are empty, or over the limit of 1 GB", tiling.rows,
                  tiling.cols);
        return NULL;
    }
    sc_tiles *tiles = sc_pool_own(pool, SC_NEW(sc_tiles, 1), release);
    /* Two bands, since readers on several threads are a little apart. */
    size_t slots = SC_MIN(SC_MIN(sc_times(2, tiling.columns), MOST_SLOTS), CACHE_BYTES / size);
    *tiles = (sc_tiles){tiling, size, SC_MAX(slots, 1), SC_NEW(slot, SC_MAX(slots, 1))};
    for (size_t i = 0; i < tiles->slot_count; i++)
        pthread_mutex_init(&tiles->slots[i].lock, NULL);
    return tiles;
}

static pieces cut(sc_pool *pool, const sc_range *ranges, size_t count, size_t tile_length) {
    pieces all = {0};
    size_t place = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t at = ranges[i].first; at < ranges[i].end;) {
            size_t length = SC_MIN(ranges[i].end - at, tile_length - at % tile_length);
            *SC_APPEND(all.items, all.count) = (piece){at / tile_length, at % tile_length, length, place};
            at += length;
            place += length;
        }
    if (all.items)
        sc_pool_own(pool, all.items, free);
    return all;
}

/* Takes the leading pieces that share a tile. */
static pieces take_tile(pieces *rest) {
    pieces taken = {rest->items, 1};
    while (taken.count < rest->count && taken.items[taken.count].tile == taken.items[0].tile)
        taken.count++;
    *rest = (pieces){rest->items + taken.count, rest->count - taken.count};
    return taken;
}

static void copy_pieces(const sc_tiling *tiling, const uint8_t *tile, pieces rows, pieces cols, sc_grid to) {
    size_t size = tiling->element_size, step = tiling->cols * size;
    for (const piece *row = rows.items; row < rows.items + rows.count; row++)
        for (const piece *col = cols.items; col < cols.items + cols.count; col++)
            sc_grid_copy((sc_grid){to.data + row->place * to.row_step + col->place * to.col_step, to.row_step,
                                   to.col_step},
                         (sc_grid){(uint8_t *)tile + row->first * step + col->first * size, step, size},
                         row->count, col->count, size);
}

/* Locks and returns the tile's slot, if the cache can hold it. */
static slot *claim_slot(sc_tiles *tiles, size_t number) {
    slot *held = &tiles->slots[number % tiles->slot_count];
    pthread_mutex_lock(&held->lock);
    if (!held->room &&
        (cached_bytes + tiles->tile_size <= CACHE_BYTES || tiles->tile_size > CACHE_BYTES / 2)) {
        held->room = sc_alloc_aligned(tiles->tile_size, 1);
        cached_bytes += tiles->tile_size;
    }
    if (held->room)
        return held;
    pthread_mutex_unlock(&held->lock);
    return NULL;
}

static bool copy_tile(sc_tiles *tiles, pieces rows, pieces cols, uint8_t *room, sc_grid to, sc_error *err) {
    const sc_tiling *tiling = &tiles->tiling;
    size_t band = rows.items->tile, column = cols.items->tile, number = band * tiling->columns + column;
    slot *held = tiling->costly && rows.items->count < tiling->rows ? claim_slot(tiles, number) : NULL;
    SC_POOL pool = {0};
    const uint8_t *tile =
        held && held->number == number + 1
            ? held->room
            : tiling->load(tiling->context, band, column, held ? held->room : room, &pool, err);
    if (tile)
        copy_pieces(tiling, tile, rows, cols, to);
    if (held) {
        held->number = tile == held->room ? number + 1 : 0;
        pthread_mutex_unlock(&held->lock);
    }
    return tile;
}

bool sc_tiles_copy(sc_tiles *tiles, const sc_range *rows, size_t row_count, const sc_range *cols,
                   size_t col_count, sc_grid to, sc_error *err) {
    SC_POOL pool = {0};
    SC_SCOPED uint8_t *room = sc_alloc_aligned(tiles->tile_size, 1);
    pieces down = cut(&pool, rows, row_count, tiles->tiling.rows);
    pieces across = cut(&pool, cols, col_count, tiles->tiling.cols);
    while (down.count) {
        pieces band = take_tile(&down);
        for (pieces rest = across; rest.count;)
            if (!copy_tile(tiles, band, take_tile(&rest), room, to, err))
                return false;
    }
    return true;
}
