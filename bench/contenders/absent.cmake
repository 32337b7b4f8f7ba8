# Takes a contender's source out of `entries`, and enrols its name with the cause in its place. So
# the build warns, and every table lists the contender as skipped.
function(leave_out_contender name cause)
    message(WARNING "The contender ${name} will be skipped: ${cause}")
    string(REPLACE "-" "_" stem ${name})
    configure_file(contenders/absent.c.in absent_${stem}.c @ONLY)
    list(FILTER entries EXCLUDE REGEX "/${stem}[.]c$")
    set(entries ${entries} ${CMAKE_CURRENT_BINARY_DIR}/absent_${stem}.c PARENT_SCOPE)
endfunction()
