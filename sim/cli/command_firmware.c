/* rnicsim firmware */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "hostif/qed/firmware_file.h"
#include "io/output_file.h"

static int write_file(const char *path, const uint8_t *bytes, size_t length)
{
    struct output_file file = {0};
    const int error = output_file_open(&file, path);

    if (error)
        return error;
    fwrite(bytes, 1, length, file.stream);
    return output_file_commit(&file);
}

static bool refuses(const char *path)
{
    struct stat status;

    if (strcmp(path, "-") == 0)
        return isatty(STDOUT_FILENO) && !cli_error("the firmware is not text; name a file, or redirect the output");
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) && !cli_error("%s is a folder; name the file", path);
}

enum exit_status command_firmware(const struct arguments *arguments)
{
    const char *path = arguments->operand;
    uint8_t bytes[QED_FIRMWARE_FILE_BYTES];
    int error = 0;

    if (refuses(path))
        return EXIT_BAD_INPUT;
    qed_firmware_file(bytes);
    if (strcmp(path, "-") == 0)
        fwrite(bytes, 1, sizeof bytes, stdout);
    else
        error = write_file(path, bytes, sizeof bytes);
    if (error) {
        cli_error("cannot write %s: %s", path, strerror(error));
        return EXIT_ENVIRONMENT;
    }
    cli_note("the guest needs it as /lib/firmware/" QED_FIRMWARE_FILE_NAME "; it is of no use to a real NIC");
    return EXIT_PASSED;
}
