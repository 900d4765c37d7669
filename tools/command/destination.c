#include "tools/command/destination.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fs/table/catalog/options.h"
#include "layout/text/infer.h"
#include "tools/command/control.h"
#include "tools/command/partitioning.h"
#include "tools/command/path.h"
#include "tools/command/request.h"

static bool exists(const struct bfs_destination *destination)
{
    struct stat status;
    return stat(destination->folder, &status) == 0;
}

static bool is_in_table(const char *folder)
{
    char path[PATH_MAX + sizeof("/_schema")];
    snprintf(path, sizeof(path), "%s/_schema", folder);
    return access(path, F_OK) == 0;
}

int bfs_destination_locate(struct bfs_destination *destination, const char *path,
                           struct bfs_err *err)
{
    int rc = bfs_path_resolve(path, destination->folder, err);
    if (rc < 0)
        return rc;
    const char *slash = strrchr(destination->folder, '/');
    destination->name = slash + 1;
    snprintf(destination->mount, sizeof(destination->mount), "%.*s",
             (int)BFS_MAX(1, slash - destination->folder), destination->folder);
    struct bfs_control *control;
    rc = bfs_control_open(destination->mount, false, &control, err);
    bfs_control_close(control);
    if (rc == 0 && is_in_table(destination->mount))
        rc = bfs_err_set(err, -EINVAL, "it lies inside a table");
    if (rc < 0)
        bfs_err_wrap(err, "%s is not MNT/TABLE", path);
    return rc;
}

static struct bfs_slice split_setting(const char *setting, struct bfs_slice *key)
{
    struct bfs_slice value = bfs_slice_of(setting);
    bfs_slice_split(&value, '=', key);
    return value;
}

static void print_settings(const struct bfs_destination *destination, struct bfs_buffer *out)
{
    for (size_t i = 0; i < destination->settings.count; i++) {
        struct bfs_slice key;
        struct bfs_slice value = split_setting(destination->settings.items[i], &key);
        bfs_buffer_put_text(out, i == 0 ? "(" : ", ");
        bfs_request_quote(key, '\'', out);
        bfs_buffer_put_text(out, " = ");
        bfs_request_quote(value, '\'', out);
    }
    bfs_buffer_put_text(out, ")");
}

/* Only the input.* settings are parsed here; the others may need the schema. */
static int read_input_setting(const char *setting, struct bfs_config *config, struct bfs_err *err)
{
    struct bfs_slice key;
    struct bfs_slice value = bfs_slice_trim(split_setting(setting, &key));
    const struct bfs_option *option;
    int rc = bfs_option_find(bfs_show(key).text, &option, err);
    if (rc < 0 || strncmp(option->name, "input.", strlen("input.")) != 0)
        return rc;
    struct bfs_buffer canonical = { 0 };
    rc = bfs_option_parse(option, value, NULL, config, &canonical, err);
    bfs_buffer_free(&canonical);
    return rc;
}

static int feed_inference(void *context, struct bfs_slice bytes, struct bfs_err *err)
{
    return bfs_inference_feed(context, bytes, err);
}

static int study(struct bfs_inference *inference, struct bfs_input_file *source,
                 struct bfs_err *err)
{
    int rc = bfs_input_file_spool(source, err);
    if (rc == 0)
        rc = bfs_input_file_read(source, "reading", feed_inference, inference, err);
    if (rc == 0)
        rc = bfs_inference_end_input(inference, err);
    if (rc < 0)
        bfs_err_wrap(err, "%s", bfs_input_file_label(source));
    return rc;
}

static int infer(const struct bfs_destination *destination, struct bfs_input_file *sources,
                 size_t count, struct bfs_schema **out, struct bfs_err *err)
{
    struct bfs_config config = { 0 };
    struct bfs_inference *inference = NULL;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < destination->settings.count; i++)
        rc = read_input_setting(destination->settings.items[i], &config, err);
    if (rc == 0)
        rc = bfs_inference_create(&config.input, &inference, err);
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = study(inference, &sources[i], err);
    if (rc == 0)
        rc = bfs_inference_schema(inference, out, err);
    if (rc == -EINVAL && strstr(err->text, "set input.") != NULL)
        bfs_err_append(err, " (with --set OPTION=VALUE)");
    bfs_inference_free(inference);
    bfs_config_free(&config);
    return rc;
}

static int print_create(const struct bfs_destination *destination, const struct bfs_schema *schema,
                        struct bfs_buffer *out, struct bfs_err *err)
{
    bfs_buffer_put_text(out, "CREATE TABLE ");
    bfs_request_quote(bfs_slice_of(destination->name), '`', out);
    for (size_t i = 0; i < schema->count; i++) {
        bfs_buffer_put_text(out, i == 0 ? " (" : ", ");
        bfs_request_quote(bfs_slice_of(schema->fields[i].name), '`', out);
        bfs_buffer_printf(out, " %s", bfs_type_name(schema->fields[i].type).text);
    }
    if (destination->partitioning.count > 0)
        bfs_buffer_put_text(out, ") PARTITIONED BY (");
    int rc = bfs_partitioning_print(destination->partitioning.items,
                                    destination->partitioning.count, schema, out, err);
    bfs_buffer_put_text(out, ")");
    if (destination->settings.count > 0) {
        bfs_buffer_put_text(out, " WITH ");
        print_settings(destination, out);
    }
    bfs_buffer_put_text(out, ";\n");
    return rc;
}

static int create(struct bfs_destination *destination, struct bfs_input_file *sources, size_t count,
                  struct bfs_err *err)
{
    struct bfs_schema *schema = NULL;
    struct bfs_buffer statement = { 0 };
    int rc = infer(destination, sources, count, &schema, err);
    if (rc == 0)
        rc = print_create(destination, schema, &statement, err);
    if (rc == 0)
        rc = bfs_request_run(destination->mount, &statement, NULL, err);
    destination->created = rc == 0;
    bfs_buffer_free(&statement);
    bfs_schema_release(schema);
    return rc;
}

static int check_partitioning(const struct bfs_destination *destination, struct bfs_err *err)
{
    char path[PATH_MAX + sizeof("/_schema")];
    snprintf(path, sizeof(path), "%s/_schema", destination->folder);
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return bfs_err_system(err, -errno, "cannot open %s", path);
    char *text = NULL;
    size_t capacity = 0;
    ssize_t size = getdelim(&text, &capacity, '\0', file);
    int rc = size < 0 ? bfs_err_system(err, -errno, "cannot read %s", path)
                      : bfs_partitioning_check(destination->partitioning.items,
                                               destination->partitioning.count,
                                               (struct bfs_slice){ text, (size_t)size }, err);
    free(text);
    fclose(file);
    return rc;
}

static int apply_settings(const struct bfs_destination *destination, struct bfs_err *err)
{
    struct bfs_buffer statement = { 0 };
    bfs_buffer_put_text(&statement, "ALTER TABLE ");
    bfs_request_quote(bfs_slice_of(destination->name), '`', &statement);
    bfs_buffer_put_text(&statement, " SET ");
    print_settings(destination, &statement);
    bfs_buffer_put_text(&statement, ";\n");
    int rc = bfs_request_run(destination->mount, &statement, NULL, err);
    bfs_buffer_free(&statement);
    return rc;
}

int bfs_destination_prepare(struct bfs_destination *destination, struct bfs_input_file *sources,
                            size_t count, struct bfs_err *err)
{
    if (!exists(destination)) {
        if (!destination->may_create)
            return bfs_err_set(err, -ENOENT,
                               "there is no table %s; add --create to make it from the input",
                               destination->folder);
        int rc = create(destination, sources, count, err);
        bool lost_race = rc == -ECANCELED && exists(destination);
        if (!lost_race)
            return rc;
    }
    int rc = destination->partitioning.count == 0 ? 0 : check_partitioning(destination, err);
    return rc < 0 || destination->settings.count == 0 ? rc : apply_settings(destination, err);
}

void bfs_destination_withdraw(const struct bfs_destination *destination, struct bfs_err *err)
{
    if (destination->created && rmdir(destination->folder) != 0 && errno != ENOENT)
        bfs_err_append(err, " (the new table stays: %s)", strerror(errno));
}

void bfs_destination_free(struct bfs_destination *destination)
{
    free(destination->partitioning.items);
    free(destination->settings.items);
}
