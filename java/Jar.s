/* The jar that CMakeLists.txt builds, as bytes for tools/stickle/Jar.cpp. */
        .section .rodata
        .globl stickleJar, stickleJarBytes
        .p2align 3
stickleJarBytes:
        .quad .Lend - stickleJar
stickleJar:
        .incbin "stickle.jar"
.Lend:
        .section .note.GNU-stack,"",@progbits
