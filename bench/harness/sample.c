#include "sample.h"
#include "fail.h"

#include <stdlib.h>
#include <string.h>

void sample_add(sample_t *sample, const char *name, double value)
{
    if (sample->count == SAMPLE_FIGURES || strlen(name) >= sizeof sample->figures[0].name) {
        fail("a sample has no room for the figure %s", name);
    }
    figure_t *figure = &sample->figures[sample->count++];
    memcpy(figure->name, name, strlen(name) + 1);
    figure->value = value;
}

static const figure_t *find(const sample_t *sample, const char *name)
{
    for (size_t i = 0; i < sample->count; i++) {
        if (strcmp(sample->figures[i].name, name) == 0) {
            return &sample->figures[i];
        }
    }
    return NULL;
}

bool sample_has(const sample_t *sample, const char *name)
{
    return find(sample, name) != NULL;
}

double sample_get(const sample_t *sample, const char *name)
{
    const figure_t *figure = find(sample, name);
    if (figure == NULL) {
        fail("the sample lacks the figure %s", name);
    }
    return figure->value;
}

void sample_scale(sample_t *sample, const char *name, double factor)
{
    double value = sample_get(sample, name);
    sample->figures[find(sample, name) - sample->figures].value = value * factor;
}

void sample_write(const sample_t *sample, FILE *file)
{
    if (sample->skipped[0] != '\0') {
        fprintf(file, "skipped %s\n", sample->skipped);
    }
    for (size_t i = 0; i < sample->count; i++) {
        fprintf(file, "%s %.12g\n", sample->figures[i].name, sample->figures[i].value);
    }
}

void sample_read(sample_t *sample, FILE *file)
{
    char line[sizeof sample->skipped];
    while (fgets(line, sizeof line, file) != NULL) {
        line[strcspn(line, "\n")] = '\0';
        char *value = strchr(line, ' ');
        if (value == NULL) {
            fail("'%s' is not a line of a sample", line);
        }
        *value++ = '\0';
        if (strcmp(line, "skipped") == 0) {
            snprintf(sample->skipped, sizeof sample->skipped, "%s", value);
        } else {
            sample_add(sample, line, strtod(value, NULL));
        }
    }
}
