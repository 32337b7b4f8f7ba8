#include "alloc/store/hole.h"

void hole_move(struct holes *holes, uint32_t node, unsigned old_class)
{
    index_move(&holes->index, node, old_class, class_of_word, NULL);
}

static unsigned class_unless_vacant(const void *unused, uint64_t word)
{
    return likely(word == 0) ? INDEX_NO_CLASS : class_of_word(unused, word);
}

void hole_vacate(struct holes *holes, uint32_t node, unsigned old_class, struct call *call)
{
    struct vacancies *own = holes->primary ? call->vacancies : NULL;
    if (own && own->count < sizeof own->nodes / sizeof *own->nodes) {
        own->nodes[own->count++] = node;
        index_move(&holes->index, node, old_class, class_unless_vacant, NULL);
    } else {
        hole_move(holes, node, old_class);
    }
}

/* A held node yields to the hole that has its pages by now. */
static bool deserves_tag(const struct holes *holes, uint32_t node, enum edge edge, size_t page,
                         uint64_t tag)
{
    uint64_t word = hole_of_tag(holes, node).word;
    if (word_is_hole(word) || word == 0) {
        return word_has_edge(word, edge, page, 1);
    }
    uint64_t tagged = hole_of_tag(holes, tag).word;
    return word_has_edge(word, edge, page, 1) &&
           !(word_is_hole(tagged) && (word_has_edge(tagged, FIRST_PAGE, page, 1) ||
                                      word_has_edge(tagged, LAST_PAGE, page, 1)));
}

/* If a newer hole is tagged between the look and the CAS, the version fails the CAS. */
void hole_tag_page(struct holes *holes, uint32_t node, enum edge edge, size_t page)
{
    struct page *entry = map_page(holes->map, page);
    atom_store(&entry->unused, 0, RELAXED); /* As in hole_tag(). */
    uint64_t old = atom_load(&entry->tag, SEQ_CST);
    while (deserves_tag(holes, node, edge, page, old) &&
           !atom_cas(&entry->tag, &old, tag_after(holes, old, node))) {
    }
}

void hole_tag_slowly(struct holes *holes, uint32_t node, enum edge edge, size_t page)
{
    hole_tag_page(holes, node, edge, page);
    atom_u64 *tag = &map_cell(holes->map, page)->tags[edge];
    if (!(atom_load(tag, SEQ_CST) & TAG_CROWDED)) {
        atom_or(tag, TAG_CROWDED);
    }
}
